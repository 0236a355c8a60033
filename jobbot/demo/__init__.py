"""`jobbot demo`: the real bot on the stand-ins, shown as a chat `page` or as a printed `tour`.

Both start the bot with `world`, and submit the jobs in `samples`.
"""
