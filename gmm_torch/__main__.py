from gmm_torch.cli import main

main()
