from tricd_hf.cli.app import main

main()
