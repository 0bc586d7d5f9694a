_target_: gmm_torch.generative.NACC
