"""Every backend that jobbot knows, on or off."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from jobbot.backends.base import Backend, Cancels, Retries, RunsAgain
from jobbot.backends.configured import ConfigFile, load
from jobbot.backends.vendors import acedata, comfyui, fal, finedata, replicate, runpod, sidearm
from jobbot.backends.wire import Exchange
from jobbot.core.commands import Action, BackendAlias
from jobbot.core.endpoint_names import EndpointNames
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey

BUILT_IN: Sequence[type[Backend]] = (
    runpod.RunPod,
    sidearm.Sidearm,
    acedata.AceData,
    finedata.FineData,
    replicate.Replicate,
    fal.Fal,
    comfyui.ComfyUI,
)


class Backends:
    """Finds a backend by its name or an alias. Implements the command parser's `Catalog`."""

    def __init__(self, backends: Iterable[Backend]) -> None:
        self._by_name = {backend.name: backend for backend in backends}
        self._by_word = {each.word: each for backend in self.all for each in backend.aliases}
        self.endpoint_names = EndpointNames()

    @classmethod
    def from_env(cls, env: Mapping[str, str], config: ConfigFile | None = None) -> Self:
        """Raises NeedsAdmin for a malformed key or base URL, or a mistake in the file."""
        built_in = [backend.from_env(env) for backend in BUILT_IN]
        return cls([*built_in, *(load(config, env, BUILT_IN) if config else ())])

    @property
    def all(self) -> Sequence[Backend]:
        return tuple(self._by_name.values())

    @property
    def on(self) -> Sequence[Backend]:
        return tuple(backend for backend in self.all if backend.is_on)

    @property
    def aliases(self) -> Sequence[BackendAlias]:
        return tuple(self._by_word.values())

    @property
    def secrets(self) -> Sequence[str]:
        return tuple(secret for backend in self.all for secret in backend.secrets)

    def get(self, name: str) -> Backend | None:
        """None if the backend is off or unknown."""
        backend = self._by_name.get(name)
        return backend if backend and backend.is_on else None

    def title(self, name: str) -> str:
        # A stored job can outlive its backend's place in the configuration.
        return self._by_name[name].title if name in self._by_name else name

    def retention_of(self, job: JobKey) -> str:
        backend = self._by_name.get(job.backend)
        return backend.retention_of(job) if backend else ""

    def can(self, name: str, action: Action) -> bool:
        return isinstance(self.get(name), Cancels if action is Action.CANCEL else Retries)

    def runs_again(self, name: str) -> RunsAgain | None:
        backend = self.get(name)
        return backend if isinstance(backend, RunsAgain) else None

    def words_for(self, key: JobKey) -> str:
        """What a person would type to watch this job."""
        for each in self.aliases:
            if key.endpoint and (each.backend, each.endpoint) == key[:2]:
                return f"{each.word} {key.id}"
        return " ".join(filter(None, key))

    def missing_variable(self, backend: str) -> str | None:
        """The variable to set to turn this backend on, or None if it is on."""
        if backend not in self._by_name and backend not in self._by_word:
            return "JOBBOT_CONFIG"  # a stored job's table has been taken out of the file
        named = self._named(backend)
        return None if named.is_on else named.key_variable

    def key(self, backend: str, endpoint: str, job_id: str) -> JobKey:
        """The job's key. `backend` is a name or an alias."""
        alias = self._by_word.get(backend)
        return self._named(backend).key(endpoint or (alias.endpoint if alias else ""), job_id)

    def key_in_url(self, url: str) -> JobKey | None:
        """The job in a pasted URL. Among instances, the one whose base URL it is under wins."""
        likeliest_first = sorted(
            self.all, key=lambda each: not (each.is_on and each.is_under_base(url))
        )
        found = [key for backend in likeliest_first if (key := backend.key_in_url(url))]
        return next((key for key in found if self.get(key.backend)), found[0] if found else None)

    def on_each_account(self, job: JobKey) -> tuple[JobKey, ...]:
        """The job's key, then its keys on other accounts at the same base URL."""
        first = self._by_name[job.backend]
        twins = (
            each.name
            for each in self.on
            if type(each) is type(first) and each.base_url and each.base_url == first.base_url
        )
        return tuple(job._replace(backend=name) for name in dict.fromkeys((job.backend, *twins)))

    def hook_job_id(self, backend_name: str, body: Any) -> str | None:
        try:
            return self._named(backend_name).hook_job_id(body)
        except Mistake:
            return None

    def probe(self, name: str) -> Exchange[None]:
        """A harmless request, which raises NeedsAdmin if the key is refused."""
        return self._named(name).probe()

    def _named(self, word: str) -> Backend:
        name = self._by_word[word].backend if word in self._by_word else word
        if name not in self._by_name:
            known = ", ".join(sorted(self._by_word))
            raise Mistake("There is no such backend.", hint=f"Backends: {known}.", field="backend")
        return self._by_name[name]
