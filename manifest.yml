display_information:
  name: jobbot
  description: Follows slow jobs and posts their results or errors.
features:
  bot_user:
    display_name: jobbot
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
  - command: /jobstatus
    description: Follow a job until it ends
    usage_hint: <backend> <id> | list | help
    should_escape: true
  shortcuts:
  - name: Watch this job
    type: message
    callback_id: watch_job
    description: Follow the jobs that this message names
oauth_config:
  scopes:
    bot:
    - commands
    - chat:write
    - channels:join
    - im:write
    - files:write
    - files:read
    - channels:history
    - groups:history
    - im:history
    - mpim:history
    - channels:read
    - groups:read
    - im:read
    - mpim:read
    - app_mentions:read
    - users:read
    - users:read.email
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
    - app_mention
    - app_home_opened
    - message.im
  interactivity:
    is_enabled: true
