from id3sql.cli import main

main()
