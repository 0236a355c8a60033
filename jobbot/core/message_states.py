"""The states of a message, and every way from one to another.

The store builds its SQL from TRANSITIONS, so a trigger changes nothing in a state that is not
listed for it.
"""

from enum import Enum, StrEnum, auto


class MessageState(StrEnum):
    """How far a message has come. The values are stored."""

    WANTED = "wanted"  # Slack does not have it, so it is safe to post
    FOLDED = "folded"  # an ending that waits for the one post that tells many
    SENDING = "sending"  # its post has begun; if we crash, that post is in doubt
    IN_DOUBT = "in_doubt"  # Slack may have it, so it is looked up before it is posted again
    POSTED = "posted"  # its ts is known, and newer versions are edits
    GIVEN_UP = "given_up"  # no longer needed, or refused with nothing left to try


class Trigger(Enum):
    """Something that happens to a message, and may change its state."""

    SEND = auto()  # we are about to call Slack
    CONFIRM = auto()  # Slack's reply, or its history, gave the post's ts
    NOT_SENT = auto()  # its only post was refused, or never left
    DOUBT = auto()  # no reply came, or a lookup did not find it
    GIVE_UP = auto()
    WANT_AGAIN = auto()  # the rules want a newer version
    FOLD = auto()
    UNFOLD = auto()  # its fold was posted, or given up
    EDIT = auto()  # an edit was made, or failed
    LOSE = auto()  # its post can no longer be edited, and a new one is needed
    MOVE = auto()  # its thread begins again in another channel


WANTED, FOLDED, SENDING, IN_DOUBT, POSTED, GIVEN_UP = MessageState

TRANSITIONS: dict[Trigger, dict[MessageState, MessageState]] = {
    # A second post stays in doubt: even if Slack refuses it, the first may yet turn up.
    Trigger.SEND: {WANTED: SENDING, IN_DOUBT: IN_DOUBT},
    Trigger.CONFIRM: {SENDING: POSTED, IN_DOUBT: POSTED},
    Trigger.NOT_SENT: {WANTED: WANTED, SENDING: WANTED},
    Trigger.DOUBT: {SENDING: IN_DOUBT, IN_DOUBT: IN_DOUBT},
    Trigger.GIVE_UP: {WANTED: GIVEN_UP, SENDING: GIVEN_UP, IN_DOUBT: GIVEN_UP},
    Trigger.WANT_AGAIN: {GIVEN_UP: WANTED},
    Trigger.FOLD: {WANTED: FOLDED},
    # What the fold left out, or the whole ending, is then posted in the ending's own thread.
    Trigger.UNFOLD: {FOLDED: WANTED},
    Trigger.EDIT: {POSTED: POSTED},
    Trigger.LOSE: {POSTED: WANTED},
    Trigger.MOVE: dict.fromkeys(MessageState, WANTED) | {FOLDED: FOLDED},
}


class IllegalTransition(Exception):
    """The stored message is not in a state from which the trigger can happen."""
