from kalends.cli import main

main(prog_name="kalends")
