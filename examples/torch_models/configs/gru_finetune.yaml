habitat:
  task:
    num_object_categories: 21
habitat_baselines:
  rl:
    ddppo:
      hidden_size: 512
      memory: gru
      train_encoder: true
