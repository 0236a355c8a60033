"""The API's JSON. Scripts depend on it, so a field may be added but never changed."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field

from jobbot.core.addresses import CHANNEL_ID, CHANNEL_NAME, EMAIL, USER_ID
from jobbot.core.commands import MOST_JOBS
from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.watch import Asker, Numbered, Watch

Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Destination(BaseModel, extra="forbid"):
    """Where a watch's thread goes, and whose it is."""

    endpoint: Text = Field("", description="The endpoint's id or name, if the backend has any.")
    channel: Text = Field(
        "",
        pattern=f"^({CHANNEL_ID}|{CHANNEL_NAME})?$",
        description="A channel's name, such as #renders or renders, or its id, such as C012AB3CD.",
    )
    user: Text = Field(
        "",
        pattern=f"^({USER_ID}|{EMAIL})?$",
        description="The owner's e-mail address in Slack, or their member id, such as U012AB3CD.",
    )
    label: Text = Field("", description="A name. Jobs of one channel and label form one batch.")

    @property
    def asker(self) -> Asker:
        """Who asked and where, each as it was given: by id or by name."""
        return Asker(self.user, self.channel)


class WatchRequest(Destination, coerce_numbers_to_str=True):
    """A request to watch jobs."""

    backend: Text = Field("", description="A backend's name as typed in Slack, such as seedream.")
    job_ids: list[str] = Field(
        [], max_length=MOST_JOBS, description=f"A list of 1 to {MOST_JOBS} job ids."
    )
    text: Text = Field(
        "", description="In place of backend, endpoint and job_ids: the words of a command."
    )


class JobView(BaseModel):
    """A job, as last polled."""

    backend: str
    endpoint: str
    id: str
    attempt: int
    state: State
    progress: float | None
    links: list[str]
    error: str

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            **job.key._asdict(),
            attempt=job.attempt,
            state=job.state,
            progress=job.progress,
            links=[output.url for output in job.outputs if output.url],
            error=job.snapshot.error,
        )


class WatchView(BaseModel):
    """A watch."""

    id: str
    state: Literal["open", "ended", "stopped"]
    channel: str
    user: str
    label: str
    size: int = Field(description="How many jobs it has.")

    @classmethod
    def of(cls, watch: Watch) -> Self:
        return cls(
            id=watch.id,
            state="open" if watch.open else "stopped" if watch.stopped else "ended",
            channel=watch.asked_in,
            user=watch.owner,
            label=watch.label,
            size=watch.size,
        )


class WatchDetails(WatchView):
    """A watch with its jobs."""

    jobs: list[JobView] = []

    def with_jobs(self, jobs: Numbered) -> Self:
        return self.model_copy(update={"jobs": [JobView.of(job) for job in jobs.values()]})


class Error(BaseModel):
    """Why a request failed."""

    error: str
    field: str = Field(description="The field, header or parameter at fault, if one is.")
