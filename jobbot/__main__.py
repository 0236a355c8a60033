from jobbot.cli import main

raise SystemExit(main())
