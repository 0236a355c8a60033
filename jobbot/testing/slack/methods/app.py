"""The methods about the app itself (its identity, socket and Home), and about its users."""

from jobbot.testing.slack import content
from jobbot.testing.slack.model import BOT, BOT_NAME, BOT_USER, TEAM, TEAM_URL
from jobbot.testing.slack.objects import view_json
from jobbot.testing.slack.wire import Json, Refusal, required, structured
from jobbot.testing.slack.workspace import Workspace

MOST_BLOCKS = 100
LONGEST_VIEW = 250_000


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


def list_teams(slack: Workspace, args: Json) -> Json:
    teams = {TEAM, *filter(slack.grid.is_colleague, slack.grid.enterprise_of)}
    return {"teams": [{"id": team, "name": team} for team in sorted(teams)]}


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
            "is_admin": user.admin or user.owner,
            "is_owner": user.owner,
            "is_bot": user.id == BOT_USER,
            "profile": {"display_name": user.name, "real_name": user.name},
            **({"enterprise_user": on_grid | {"id": user.id}} if on_grid else {}),
        }
    }


def user_by_email(slack: Workspace, args: Json) -> Json:
    email = required(args, "email").lower()
    for user in slack.users.values():
        if user.email == email and slack.grid.is_colleague(user.team):
            return user_info(slack, {"user": user.id})
    raise Refusal("users_not_found")


def publish_home(slack: Workspace, args: Json) -> Json:
    user = required(args, "user_id")
    view = structured(args, "view", "invalid_arguments")
    if user not in slack.users or not isinstance(view, dict) or view.get("type") != "home":
        raise Refusal("invalid_arguments", "needs a known user_id and a view of type home")
    if content.size(view) > LONGEST_VIEW:
        raise Refusal("view_too_large")
    content.check_blocks(slack, view.get("blocks", []), MOST_BLOCKS)
    return {"view": view_json(slack.publish_home(user, view.get("blocks", [])))}
