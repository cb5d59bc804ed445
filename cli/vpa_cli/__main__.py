from vpa_cli.main import main

main()
