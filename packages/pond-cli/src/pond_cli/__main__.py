from pond_cli.main import main

main()
