from threadwise.app.cli import main

raise SystemExit(main())
