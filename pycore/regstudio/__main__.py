from regstudio.interfaces.cli import main

raise SystemExit(main())
