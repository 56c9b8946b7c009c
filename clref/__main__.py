from clref.cli.main import main

main(prog_name="clref")
