from loopd.cli.entry import main

main()
