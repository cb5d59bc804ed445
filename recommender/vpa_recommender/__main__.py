from vpa_recommender.main import main

main()
