from fairtrial.runner.cli.app import main

main()
