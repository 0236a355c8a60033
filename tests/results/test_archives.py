import csv
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest

from jobbot.results.archives import csv_of, zip_members


def unzipped(files):
    files, archive = list(files), BytesIO()
    with ZipFile(archive, "w") as zipped:
        for member, (_, data) in zip(zip_members(name for name, _ in files), files, strict=True):
            zipped.writestr(member, data)
    return ZipFile(archive)


def cells(data):
    return list(csv.reader(StringIO(data.decode("utf-8-sig"), newline="")))


def test_files_come_back_whole_and_only_text_is_compressed():
    files = [("001.png", b"\x89PNG" * 99), ("002.JSON", b"{}" * 99)]
    archive = unzipped(iter(files))
    assert [(name, archive.read(name)) for name in archive.namelist()] == files
    assert [member.compress_type for member in archive.infolist()] == [ZIP_STORED, ZIP_DEFLATED]
    assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../.bashrc", "bashrc"),
        ("/tmp/a.png", "a.png"),
        ("C:\\out\\a.png", "a.png"),
        ("a:b?\0\n\u202e.png", "a_b_.png"),
        ("..", "file"),
        ("NUL.txt", "_NUL.txt"),
        ("7.2 café.png", "7.2 café.png"),
        ("é" * 300 + ".png", "é" * 80 + ".png"),
    ],
)
def test_names_are_safe_to_unpack(name, safe):
    assert unzipped([(name, b"x")]).namelist() == [safe]


def test_names_are_distinct_on_any_disk():
    names = ["a.png", "a-2.png", "A.PNG", "x/a.png", "a-3.png"]
    expected = ["a.png", "a-2.png", "A-3.PNG", "a-4.png", "a-3-2.png"]
    assert unzipped((name, b"") for name in names).namelist() == expected


def test_ordinary_cells_are_unchanged():
    row = ["7", "7.2", "0", "0.03", "", "7f3a91c2-1b4d", "https://a.io/b?c=-1&d=@", 'é, "b"\nc']
    data = csv_of(["n"], iter([row]))
    assert data.startswith(b"\xef\xbb\xbfn\r\n")
    assert cells(data) == [["n"], row]


@pytest.mark.parametrize(
    "cell",
    [
        *("=1+1", "+1", "-2+3", "@SUM(A1)", "\tx", "\rx", "  =1", "\u00a0\n=1", "＝1"),
        *("12345678901234567890", "12e345", "1.5E-3", "007", "3-4"),
    ],
)
def test_cells_stay_text(cell):
    assert cells(csv_of([cell], [[cell]])) == [[f"'{cell}"]] * 2


def test_broken_text_does_not_lose_the_table():
    assert cells(csv_of(["error"], [["a\ud800"], ["\0=1"]])) == [["error"], ["a?"], ["'=1"]]
