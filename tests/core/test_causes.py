import pytest

from jobbot.core.causes import by_cause, cause_of, error_of
from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey, Snapshot, State


def job(error, state=State.FAILED, id="job-1"):
    snapshot = Snapshot(state=state, error=error)
    return Job(JobKey("runpod", "ep", id), 0, 0, state=state, snapshot=snapshot)


@pytest.mark.parametrize(
    ("wording", "values"),
    [
        ("Tried to allocate {}", ["20.00 MiB", "1.5 GiB", "512MB", "1,024 bytes", "2.50GiB"]),
        ("No answer after {}", ["30s", "1.5 seconds", "2 minutes", "1 hour", "3 min", "1m 5s"]),
        ("Memory is {} full", ["99%", "97.5 %"]),
        ("Request {} failed", ["7f3a91c2-1b4d-4e6f-8a90-0c1d2e3f4a5b-u1", "deadbeef", "r_8x", "7"]),
        ("Lost {}", ["req_QzKwHdMr", "req_aBcDeFgH", "tmpab_cdxyz", "req_9"]),
        ("Exited with {}", ["-9", "137", "+1"]),
        ("Segfault at {}", ["0x7ffde3a0", "0xdeadbeef"]),
        ("Cannot open '{}'", ["/tmp/tmpab_cdxyz/in.png", "/in/cat.jpg", r"C:\in\dog.png", "./a/b"]),
        ("Cannot reach {}", ["10.0.0.7:8188", "[fe80::1]:80", "[::1]", "gpu-a.eu.example.com:443"]),
        ("Pool(host='{}')", ["cdn.example.com", "files.example.net", "10.1.2.3", "a.b.internal"]),
        ("Download of {} failed", ["https://a.example/x?s=1", "s3://bucket/key", "http://b/y"]),
        ("No credit for {}", ["ada@example.com", "grace.h@example.org"]),
        ("Failed at {}", ["2026-05-28T20:26:40Z", "2026-06-01 01:02:03.456", "12:00"]),
        ("Bad shape {}", ["[1, 3, 512, 512]", "[4, 64]"]),
        ("{} of memory", ["Out", "OUT\n", "  out"]),
    ],
)
def test_one_cause_despite_what_varies(wording, values):
    assert len({cause_of(job(wording.format(value))) for value in values}) == 1


def test_a_jobs_own_id_is_ignored_even_without_a_digit():
    causes = {cause_of(job(f"Job {id} died", id=id)) for id in ("redfoxjumps", "lazydogsleeps")}
    assert len(causes) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("CUDA out of memory", "CUDA error: device-side assert triggered"),
        ("KeyError: 'prompt'", "KeyError: 'image'"),
        ("No module named 'torch.nn'", "No module named 'torch.fx'"),
        ("requests.exceptions.Timeout", "requests.exceptions.SSLError"),
        ("Cannot open /tmp/a: not found", "Cannot open /tmp/a: permission denied"),
        ("Expected image/png", "Expected video/webm"),
        ("https://a.example/x: Forbidden", "https://a.example/x: Not Found"),
        ('{"url":"https://a.example/x","why":"gone"}', '{"url":"https://a.example/x","why":"big"}'),
        ("显存不足2GB", "图片超过2GB"),
        ("The workflow could not run. " * 10 + "No model", "The workflow could not run. " * 10),
    ],
)
def test_different_causes_stay_apart(one, other):
    assert cause_of(job(one)) != cause_of(job(other))


def test_a_digit_in_a_name_does_not_make_it_an_id():
    errors = ["No module named 'cv2'", "No module named 'boto3'", "S3Error", "Base64Error"]
    assert len({cause_of(job(error)) for error in errors}) == 4


def test_the_state_is_part_of_the_cause():
    states = [State.FAILED, State.TIMED_OUT, State.CANCELLED, State.EXPIRED]
    assert len({cause_of(job("", state)) for state in states}) == len(states)
    assert cause_of(job("a warning", State.SUCCEEDED)) == ""


def test_a_batch_is_grouped_with_the_commonest_cause_first():
    jobs = [job("No model"), job("", State.SUCCEEDED), job("Needs 2 GB"), job("Needs 512 MB")]
    groups = by_cause(enumerate([*jobs, job("", State.RUNNING)], 1))
    assert [[number for number, _ in group] for group in groups] == [[3, 4], [1]]
    assert error_of(groups[0][0][1]) == "Needs 2 GB"
