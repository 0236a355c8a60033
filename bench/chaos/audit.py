"""Comparing what Slack shows with what the backends did. The bot's database is never read."""

from bench.chaos import reading
from bench.chaos.audit_alerts import AlertAudit
from bench.chaos.audit_pictures import PictureAudit
from bench.chaos.audit_threads import ThreadAudit
from bench.chaos.findings import Findings, Kind
from bench.chaos.slack import UnreliableSlack
from bench.chaos.truth import Truth


def audit(slack: UnreliableSlack, truth: Truth) -> Findings:
    findings = Findings()
    ThreadAudit(slack, truth, findings).run()
    AlertAudit(slack, truth, findings).run()
    PictureAudit(slack, truth, findings).run()
    _count_withdrawn(slack, findings)
    return findings


def _count_withdrawn(slack: UnreliableSlack, findings: Findings) -> None:
    for message, deleted_at in slack.deleted_at.items():
        if message in slack.deleted_by_people:
            continue
        is_alert = reading.alert_in(message, []) or reading.blind_to(message)
        findings.withdrawn[Kind.ENDING] += len(reading.endings_in(message))
        findings.withdrawn[Kind.CARD] += bool(reading.card_in(message.text))
        findings.withdrawn[Kind.ALERT] += bool(is_alert or reading.recovered(message))
        findings.withdrawn[Kind.PICTURE] += len(slack.pictures(message))
        findings.longest_duplicate = max(findings.longest_duplicate, deleted_at - float(message.ts))
