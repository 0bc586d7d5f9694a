_target_: gmm_torch.generative.Generative
