"""The three scales at which the paper can be run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """Any field but the name can be changed for one run: `rgbtdog reproduce -p synth_count 500`."""

    name: str
    frame_stride: int  # every how-manieth captured frame is retargeted
    prior_steps: int
    max_dogs: int  # labelled dogs to fit, from each of the three splits
    rendered_dogs: int  # for the 3D error
    ablated_dogs: int  # real and rendered, for each row of the fitting ablation
    recipe: str
    synth_count: int
    features: int  # of the hourglass
    input_size: int  # pixels on a side
    steps: int  # of ten crops, for every set alike; 0 means the paper's five epochs of each
    one_network: bool  # for both tasks, rather than one for each
    head_steps: int  # of our head on a pretrained backbone; 0 leaves it out

    @property
    def teaching(self) -> bool:
        """Trains briefly, and then goes on with the shipped prior and network."""
        return self.name == "quick"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("quick", 4, 300, 16, 12, 4, "rich", 400, 32, 64, 60, False, 0),
        Profile("laptop", 1, 6000, 100_000, 100, 29, "rich", 8000, 64, 128, 3000, True, 2200),
        Profile("paper", 1, 60_000, 100_000, 1000, 200, "paper", 50_000, 256, 256, 0, False, 20_000),
    )
}
