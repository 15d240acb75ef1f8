from _restride_command import main

main()
