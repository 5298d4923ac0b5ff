from pbo_hpc.cli import main

main()
