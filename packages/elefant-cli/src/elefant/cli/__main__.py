from elefant.cli.main import program

program()
