from asc_cli.main import main

main(prog_name="asc")
