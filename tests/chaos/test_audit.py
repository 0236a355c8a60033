"""The audit can fail: each of these breaks the bot on purpose, and sees it reported."""

import pytest

from bench.chaos import databases, report
from bench.chaos.findings import Flaw, Kind
from bench.chaos.run import run
from bench.chaos.world import Setup
from tests.chaos import sabotage


@pytest.fixture
def run_with(tmp_path):
    def play(broken):
        with databases.fresh("sqlite", tmp_path) as database:
            return run(Setup(tmp_path, database, jobs=150, kills=4, mishaps=False, sabotage=broken))

    return play


def test_without_reconciliation_duplicates_are_reported(run_with):
    outcome = run_with(sabotage.never_look_in_history)
    assert outcome.findings.count(Kind.ENDING, Flaw.DOUBLED)
    assert outcome.findings.count(Kind.CARD, Flaw.DOUBLED)
    doubled = outcome.findings.violations[0]
    assert doubled.jobs[0].at_backend.id in "\n".join(report.violations(outcome))


def test_dropped_and_false_messages_are_reported(run_with):
    findings = run_with(sabotage.drop_some_messages_and_believe_any_error).findings
    for kind in Kind.ENDING, Kind.CARD, Kind.ALERT:
        assert findings.count(kind, Flaw.LOST), kind
        assert findings.count(kind, Flaw.UNTRUE), kind


def test_missing_repeated_and_wrong_pictures_are_reported(run_with):
    findings = run_with(sabotage.drop_repeat_and_swap_pictures).findings
    for flaw in Flaw:
        assert findings.count(Kind.PICTURE, flaw), flaw


def test_a_repeated_recovery_is_reported(run_with):
    violations = run_with(sabotage.tell_recoveries_twice).findings.violations
    assert any("recovery is told 2 times" in each.why for each in violations)
