from carve.cli.main import main

main()
