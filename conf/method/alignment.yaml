_target_: gmm_torch.alignment.Aligner.of
