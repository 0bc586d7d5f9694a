_target_: gmm_torch.energy.Search
