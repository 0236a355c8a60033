import asyncio

from jobbot.results.budget import Budget


async def test_a_budget_lends_in_turn_and_what_is_too_large_goes_alone():
    budget, held, seen = Budget(10), [], []

    async def use(size):
        async with budget.holding(size):
            held.append(size)
            seen.append(list(held))
            await asyncio.sleep(1)
            held.remove(size)

    await asyncio.gather(*map(use, [4, 5, 30, 1, 9, 2]))
    assert seen == [[4], [4, 5], [30], [1], [1, 9], [2]]
