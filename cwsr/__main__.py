from cwsr.cli.main import run

run()
