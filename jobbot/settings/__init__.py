"""Everything an operator can set, read from the environment and checked once.

`environment` reads the variables, `model` declares each setting with a type from `kinds`, and
`mistakes` warns of what is probably wrong.
"""

from jobbot.settings.model import FIND_APP_TOKEN, FIND_BOT_TOKEN, Settings

__all__ = ["FIND_APP_TOKEN", "FIND_BOT_TOKEN", "Settings"]
