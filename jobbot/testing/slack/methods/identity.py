"""The methods that give the app's identity, its socket's URL, and a user's profile."""

from jobbot.testing.slack.model import BOT, BOT_NAME, BOT_USER, TEAM, TEAM_URL
from jobbot.testing.slack.wire import Json, Refusal
from jobbot.testing.slack.workspace import Workspace


def auth_test(slack: Workspace, args: Json) -> Json:
    grid = slack.grid
    return {
        "url": TEAM_URL,
        "team": "Demo",
        "team_id": grid.enterprise_of[TEAM] if grid.wide_install else TEAM,
        **grid.id_field(TEAM),
        "user": BOT_NAME,
        "user_id": BOT_USER,
        "bot_id": BOT,
        "is_enterprise_install": grid.wide_install,
    }


def open_connection(slack: Workspace, args: Json) -> Json:
    return {"url": f"ws{slack.url.removeprefix('http')}/link"}


def user_info(slack: Workspace, args: Json) -> Json:
    user = slack.users.get(args.get("user", ""))
    if user is None:
        raise Refusal("user_not_found")
    on_grid = slack.grid.id_field(user.team)
    return {
        "user": {
            "id": user.id,
            "team_id": user.team,
            "name": user.name,
            "real_name": user.name,
            "tz": user.tz,
            "deleted": False,
            "is_bot": user.id == BOT_USER,
            "profile": {"display_name": user.name, "real_name": user.name},
            **({"enterprise_user": on_grid | {"id": user.id}} if on_grid else {}),
        }
    }
