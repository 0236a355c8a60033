import pytest

from jobbot.commands import parse
from jobbot.core.commands import MOST_JOBS, WatchJobs
from tests.commands.samples import (
    CATALOG,
    OWN,
    SEEDREAM,
    SIDEARM,
    URL,
    A,
    B,
    bare,
    job,
    refusal,
    watching,
)


@pytest.mark.parametrize("delimiter", ["\t", ",", ", ", ";", " | ", "    "])
@pytest.mark.parametrize(
    "rows",
    [
        f"sku/job_id\r\nSKU-1040/{A}\r\nSKU-1041/{B}\r\n",
        f"\nJob ID/status/seed\n{A}/done/42\n\n{B}/in queue/43",
        f"status/id\nfailed/{A}\nnot sent/\nfailed/{B}",
        f"SKU-1040/{A}/a red fox\nSKU-1041/{B}/a stream",
        f"{A}/1024\n{B}/512",
        f"product/render\nSKU-1040/{A}\nSKU-1041/{B}",
        f"id/job_id\n1/{A}\n2/{B}",
        f'"prompt"/"id"\n"a fox, ""red"";\nat dawn"/"{A}"\n"cancel"/"{B}"',
        f"Spring renders 2026/\n/\nsku/job_id\nSKU-1040/{A}\nSKU-1041/{B}\nTotal/",
        f"```\nsku/job_id\nSKU-1040/{A}\nSKU-1041/{B}\n```",
    ],
    ids=range(10),
)
def test_the_id_column_is_watched(rows, delimiter):
    table = rows.replace("/", delimiter)
    assert parse(f"runpod ep0llm {table}", CATALOG) == watching(OWN, A, B)
    assert parse(f"<@U0BOT> watch {table}", CATALOG) == WatchJobs((bare(A), bare(B)))
    for text in f'seedream label="a, b" {table}', f'seedream {table} label="a, b"':
        assert parse(text, CATALOG) == watching(SEEDREAM, A, B, label="a, b")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("sku,task id\nSKU-1040,48211\nSKU-1041,7", ["48211", "7"]),
        ("48211\ta red fox\n48212\ta hen", ["48211", "48212"]),
        ("job_id,n\nabc,1\ndef,2", ["abc", "def"]),
        ("sep=;\nn;id\n1;j1", ["j1"]),
        ("job_id,n\nj1,1\nj2", ["j1", "j2"]),
        ("| n | id |\n|---|---|\n| 1 | j1 |", ["j1"]),
        ("48211, 48212,\n48213, 48214,", ["48211", "48212", "48213", "48214"]),
        (f"{A},{B}\n{B},{A}", [A, B]),
    ],
)
def test_short_ids_and_wrapped_lists(text, ids):
    assert parse(f"sidearm {text}", CATALOG) == watching(SIDEARM, *ids)


def test_rows_may_say_where_their_jobs_are():
    table = f"backend,endpoint,id\nrunpod,ep0llm,{A}\nsidearm,,{B}\nrunpod,seedream-v4-t2i,j1"
    assert parse(table, CATALOG).jobs == (job(A, OWN), job(B, SIDEARM), job("j1", SEEDREAM))
    assert parse(f"sku\tlink\nSKU-1040\t<{URL}>", CATALOG) == watching(SEEDREAM, A)


def test_other_columns_do_not_count_against_the_limit_on_words():
    rows = [f"j{number},{'fox ' * 30}" for number in range(MOST_JOBS)]
    assert len(parse("\n".join(["sidearm id,prompt", *rows]), CATALOG).jobs) == MOST_JOBS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("SKU-1040\t48211\nSKU-1041\t48212", "Which column"),
        ("SKU-1040 48211\nSKU-1041 48212", "Which column"),
        ("SKU-1040\t48211", "Which column"),
        (f"   sku  job_id\n0  SKU-1  {A}", "no clear job id"),
        ("1,48211\n2,48212", "Which column"),
        (f"before,after\n{A},{B}", "Which column"),
        (f"job_id,task_id\n{A},{B}", "Which column"),
        (f"id,render\n1,{A}", "Which column"),
        ("sku,name\nSKU-1040,fox\nSKU-1041,hen", "Nothing was started"),
        (f"sku,job_id\n1,{A}\n2,pending", "no clear job id"),
        (f"job_id,note\n{A},x\n,{B}", "no clear job id"),
        ("job_id,note\n48211,x\n,48212", "no clear job id"),
        ("sku;job_id\n1;1,76844E+14", "spreadsheet rewrote"),
        (f"sku\tjob_id\n1\t{A[:20]}…", "cut short"),
    ],
)
def test_an_unclear_table_starts_nothing(table, cause):
    assert cause in refusal(f"sidearm {table}").cause
