habitat:
  task:
    num_object_categories: 6
habitat_baselines:
  rl:
    ddppo:
      hidden_size: 512
      memory: transformer_rope
      train_encoder: false
