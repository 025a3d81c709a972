from otel_hermes.cli import main

raise SystemExit(main())
