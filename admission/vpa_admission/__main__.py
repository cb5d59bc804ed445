from vpa_admission.main import main

main()
