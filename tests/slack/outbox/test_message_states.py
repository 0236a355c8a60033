"""A message's transitions: as a table, as the store applies them, and from older databases."""

import contextlib
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from jobbot.core.message import Card, CopyProgress, Fold, SlackFile, Urgency, WantedMessage
from jobbot.core.message_states import TRANSITIONS, IllegalTransition, MessageState, Trigger
from jobbot.store import Tables, open_driver, schema
from jobbot.store.message_queues import MessageQueues

# Each trigger's outcome in each state. A dash means that it is refused.
EXPECTED = """
            wanted    folded  sending   in_doubt  posted  given_up
SEND        sending   -       -         in_doubt  -       -
CONFIRM     -         -       posted    posted    -       -
NOT_SENT    wanted    -       wanted    -         -       -
DOUBT       -         -       in_doubt  in_doubt  -       -
GIVE_UP     given_up  -       given_up  given_up  -       -
WANT_AGAIN  -         -       -         -         -       wanted
FOLD        folded    -       -         -         -       -
UNFOLD      -         wanted  -         -         -       -
EDIT        -         -       -         -         posted  -
LOSE        -         -       -         -         wanted  -
MOVE        wanted    folded  wanted    wanted    wanted  wanted
"""
STATES, *ROWS = (line.split() for line in EXPECTED.strip().splitlines())
MOVES = {
    Trigger[name]: {old: new for old, new in zip(STATES, row, strict=True) if new != "-"}
    for name, *row in ROWS
}
CARD = WantedMessage("w:card", "C1", Card(), "w", edits=True, foldable=True)
FOLD = WantedMessage("fold:1", "C1", Fold((CARD.key,)))


def test_the_table_has_these_moves_and_no_others():
    assert (list(MessageState), list(Trigger)) == (STATES, list(MOVES))
    assert TRANSITIONS == MOVES


@contextlib.asynccontextmanager
async def transaction(database):
    async with open_driver(str(database)) as driver, driver.transaction() as connection:
        yield connection, Tables(connection).messages


async def test_the_last_edit_of_a_card_stays_urgent_when_its_ending_is_folded(database):
    async with transaction(database) as (connection, messages):
        card = replace(CARD, urgency=Urgency.ENDING, foldable=False)
        await messages.want(card, 0)
        await messages.mark_sending(await messages.get(card.key), "", "", 0)
        await messages.mark_posted(await messages.get(card.key), "1.0", 0)
        for want in card, replace(CARD, key="w:1:ending", parent=card.key):
            await messages.want(want, 0)
        assert await messages.fold(["w:1:ending"], FOLD.key)
        assert await MessageQueues(connection).due_edits(Urgency.ENDING, 1, 4) == [card.key]


async def test_a_picture_that_missed_its_fold_goes_before_the_replies_of_those_shown(database):
    files = {key: SlackFile(f"F-{key}", "", "a.png", picture=True) for key in ("shown", "missed")}
    fold = replace(FOLD, content=Fold(tuple(files), {"a:job:key": (files["shown"],)}))
    async with transaction(database) as (connection, messages):
        for at, key in enumerate(files):
            await messages.want(replace(CARD, key=key), at)
        await messages.fold(list(files), fold.key)
        await messages.want(fold, 2)
        await messages.mark_sending(await messages.get(fold.key), "", "", 2)
        await messages.mark_posted(await messages.get(fold.key), "1.0", 2)
        for key, file in files.items():
            await messages.save_copy_progress(key, CopyProgress({"1.1": file}))
            await messages.stop_waiting_for_copy(key, 3, None)
        assert (await MessageQueues(connection).next_post("C1", 9)).key == "missed"


@pytest.mark.parametrize("rounds", [(1, 2), (9, 10)])
@pytest.mark.parametrize("is_folded", [False, True])
async def test_an_ending_is_neither_posted_nor_folded_before_an_earlier_one(
    database, rounds, is_folded
):
    first, second = (f"w:{each}:ending" for each in rounds)
    teller = replace(FOLD, content=Fold((first,))) if is_folded else replace(CARD, key=first)
    async with transaction(database) as (connection, messages):
        queues = MessageQueues(connection)
        await messages.want(replace(CARD, key=first, not_before=50), 9)
        await messages.want(replace(CARD, key=second), 0)  # the clock has jumped back
        assert await queues.channels_to_post_in() == [("C1", 50)]
        assert await queues.foldable("C1", 9) == [first]
        if is_folded:
            await messages.fold([first], teller.key)
            await messages.want(teller, 50)
        await messages.mark_sending(await messages.get(teller.key), "", "", 50)
        assert (await queues.next_post("C1", 10), await queues.foldable("C1", 9)) == (None, [])

        await messages.mark_posted(await messages.get(teller.key), "1.0", 50)
        assert (await queues.next_post("C1", 10)).key == second
        assert await queues.foldable("C1", 9) == [second]


async def test_the_store_makes_each_legal_move_and_refuses_the_rest(database):
    async with transaction(database) as (connection, messages):
        for want in CARD, FOLD:
            await messages.want(want, 0)
        card, fold = await messages.get(CARD.key), await messages.get(FOLD.key)
        calls = {
            Trigger.SEND: lambda: messages.mark_sending(card, "", "", 0),
            Trigger.CONFIRM: lambda: messages.mark_posted(card, "1.0", 0),
            Trigger.NOT_SENT: lambda: messages.postpone(card, 0),
            Trigger.DOUBT: lambda: messages.postpone(replace(card, state="in_doubt"), 0),
            Trigger.GIVE_UP: lambda: messages.give_up(card, 0),
            Trigger.WANT_AGAIN: lambda: messages.want(CARD, 0),
            Trigger.FOLD: lambda: messages.fold([CARD.key], FOLD.key),
            Trigger.UNFOLD: lambda: messages.give_up(fold, 0),
            Trigger.EDIT: lambda: messages.mark_edited(card, "", 0),
            Trigger.LOSE: lambda: messages.post_again(card),
            Trigger.MOVE: lambda: messages.move("w", CARD.key, "C1"),
        }
        reset = """UPDATE messages SET state = ?2, folded_into = ?3, wanted = 1, shown = 0,
                   failures = 0, due_at = 99, lookup_after = '1.0' WHERE key = ?1"""
        select = "SELECT * FROM messages WHERE key = ?1"
        for trigger, moves in MOVES.items():
            for state in STATES:
                into = FOLD.key if trigger is Trigger.UNFOLD else ""
                await connection.run(reset, CARD.key, state, into)
                before = await connection.run(select, CARD.key)
                raises = state not in moves and trigger in (Trigger.SEND, Trigger.CONFIRM)
                with pytest.raises(IllegalTransition) if raises else contextlib.nullcontext():
                    await calls[trigger]()
                after = await connection.run(select, CARD.key)
                assert (await messages.get(CARD.key)).state == moves.get(state, state), (
                    trigger,
                    state,
                )
                if trigger is not Trigger.WANT_AGAIN:  # which stores a new version in any state
                    assert (after != before) == (state in moves), (trigger, state)


async def test_giving_up_an_old_version_leaves_a_newer_one_wanted(database):
    async with transaction(database) as (connection, messages):
        queues = MessageQueues(connection)
        await messages.want(CARD, 0)
        old = await messages.get(CARD.key)
        await messages.want(CARD, 0)
        await messages.give_up(old, 0)
        assert (await queues.next_post("C1", 0)).wanted == 2


async def test_a_folded_ending_waits_for_its_fold_and_remembers_it(database):
    async with transaction(database) as (connection, messages):
        queues = MessageQueues(connection)
        await messages.want(CARD, 0)
        await messages.fold([CARD.key], FOLD.key)
        assert await queues.next_post("C1", 0) is None
        await messages.want(FOLD, 0)
        fold = await queues.next_post("C1", 0)
        await messages.mark_sending(fold, "", "", 0)
        await messages.mark_posted(fold, "1.0", 0)
        assert (await queues.next_post("C1", 0)).folded_into == FOLD.key


async def test_format_3_rows_get_the_state_that_their_columns_implied(database, monkeypatch):
    rows = {  # key: wanted, shown, ts, sending_after, folded_into, and the state
        "new": (1, 0, "", "", "", "wanted"),
        "no reply": (1, 0, "", "5.0", "", "in_doubt"),
        "shown": (1, 1, "6.0", "5.0", "", "posted"),
        "to edit": (2, 1, "6.0", "5.0", "", "posted"),
        "overtaken": (1, 1, "", "", "", "given_up"),
        "refused": (1, 1, "", "5.0", "", "given_up"),
        "its fold is new": (1, 0, "", "", "new", "folded"),
        "its fold is in doubt": (1, 0, "", "", "no reply", "folded"),
        "its fold is posted": (1, 0, "", "", "shown", "wanted"),
        "its fold is purged": (1, 0, "", "", "gone", "wanted"),
        "its remainder is in doubt": (1, 0, "", "5.0", "shown", "in_doubt"),
    }
    insert = """INSERT INTO messages (key, wanted, shown, ts, sending_after, folded_into, channel,
                    watch_id, parent, urgency, created_at, due_at, content)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, 'C1', '', '', 0, 0, 0, '')"""
    with monkeypatch.context() as release:
        release.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:3])
        release.setattr("jobbot.store.drivers.sqlite._restore_files", AsyncMock())  # came later
        async with transaction(database) as (connection, _):
            for key, (*columns, _) in rows.items():
                await connection.run(insert, key, *columns)
    async with transaction(database) as (connection, _):
        states = dict(map(tuple, await connection.run("SELECT key, state FROM messages")))
    assert states == {key: row[-1] for key, row in rows.items()}


@pytest.mark.sqlite_only
async def test_each_queue_is_read_from_its_own_index(database):
    async with transaction(database) as (connection, messages):
        plans = []

        async def explain(sql, *args):
            plans.extend(
                row[-1] for row in await connection.run(f"EXPLAIN QUERY PLAN {sql}", *args)
            )
            return []

        await messages.want(FOLD, 0)
        fold = await messages.get(FOLD.key)
        queues = MessageQueues(connection)
        messages._run = queues._run = explain
        for index, query in [
            ("messages_to_post", queues.channels_to_post_in),
            ("messages_in_turn", lambda: queues.next_post("C1", 0)),
            ("messages_to_fold", lambda: queues.foldable("C1", 60)),
            ("messages_folded", lambda: messages.give_up(fold, 0)),
            ("messages_to_edit", lambda: queues.due_edits(0, 0, 4)),
            ("messages_to_edit", lambda: queues.next_edit_after(0)),
            ("messages_to_clean_up", lambda: queues.to_clean_up(100)),
        ]:
            plans.clear()
            await query()
            own = (line for line in plans if "e USING INDEX messages_by_watch (" not in line)
            indexes = {word for line in own for word in line.split() if word[:9] == "messages_"}
            assert indexes == {index}, plans
            sorts = sum("TEMP B-TREE" in line for line in plans)
            assert sorts == (index == "messages_to_post"), plans  # only the channels are sorted
