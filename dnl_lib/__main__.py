from dnl_lib.cli import main

main()
