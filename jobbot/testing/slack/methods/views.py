"""App Home."""

from jobbot.testing.slack import content
from jobbot.testing.slack.objects import view_json
from jobbot.testing.slack.wire import Json, Refusal, required, structured
from jobbot.testing.slack.workspace import Workspace

MOST_BLOCKS = 100
LONGEST_VIEW = 250_000


def publish(slack: Workspace, args: Json) -> Json:
    user = required(args, "user_id")
    view = structured(args, "view", "invalid_arguments")
    if user not in slack.users or not isinstance(view, dict) or view.get("type") != "home":
        raise Refusal("invalid_arguments", "needs a known user_id and a view of type home")
    if content.size(view) > LONGEST_VIEW:
        raise Refusal("view_too_large")
    content.check_blocks(slack, view.get("blocks", []), MOST_BLOCKS)
    if args.get("hash") and (shown := slack.home(user)) and shown.ts != args["hash"]:
        raise Refusal("hash_conflict")
    return {"view": view_json(slack.publish_home(user, view.get("blocks", [])))}
