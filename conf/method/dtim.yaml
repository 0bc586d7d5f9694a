_target_: gmm_torch.dtim.DTIM
