from shockjax.cli import main

main()
