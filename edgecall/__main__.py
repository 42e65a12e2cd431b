from edgecall.cli import main

main(prog_name="edgecall")
