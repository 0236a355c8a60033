"""An MCP server, through which an AI agent reads jobs and hands them to the bot.

server    lists the tools that can work with these settings: start here
tools     follows the jobs that a call names
streams   holds a stream's chunks until a call returns them
answers   turns what was learned into a result that fits a client's limits
pictures  fetches and scales a result's pictures
"""
