from dq_assets.cli.main import main

main()
