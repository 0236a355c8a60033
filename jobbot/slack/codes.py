"""Slack's error codes, by what they mean for the caller. Slack adds codes without notice."""

RATE_LIMITED = ("ratelimited", "rate_limited")
# These may follow a write that took effect.
SLACKS_OWN_FAULTS = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")
TEMPORARY = ("team_added_to_org", "org_login_required", "message_limit_exceeded")
BAD_TOKEN = (
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("not_allowed_token_type", "accesslimited", "team_access_not_granted"),
)

# The rest are matched as prefixes, since `restricted_action` and others have many variants.
PLACE_IS_CLOSED = (
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action"),
    *("cannot_reply_to_message", "messages_tab_disabled", "ekm_access_denied", "no_permission"),
)
CANNOT_BE_EDITED = ("message_not_found", "cant_update_message", "edit_window_closed")
FORBIDS_FILES = "slack_connect_file_link_sharing_blocked"
# The same request would get the same answer again.
LASTING = (
    *PLACE_IS_CLOSED,
    *CANNOT_BE_EDITED,
    FORBIDS_FILES,
    *("missing_scope", "unknown_method", "method_not_supported", "not_enabled", "invalid_arg"),
    *("invalid_blocks", "invalid_metadata", "metadata_too_large", "no_text", "view_too_large"),
    *("msg_too_long", "msg_blocks_too_long", "thread_not_found", "cant_delete_message"),
    *("user_not_found", "user_not_visible", "user_disabled", "user_not_in_channel"),
    "cannot_dm_bot",
    *("file_uploads_", "file_upload_size_restricted", "storage_limit_reached"),
    *("file_not_found", "file_deleted"),
)
