_target_: gmm_torch.driving_force.DrivingForce
