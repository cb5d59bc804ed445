from vpa_updater.main import main

main()
