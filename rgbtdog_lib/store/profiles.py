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
    recipe: str  # of the Synth that is made beside the paper's own; "paper" makes that one alone
    synth_count: int  # for each recipe
    features: int  # of the hourglass
    input_size: int  # pixels on a side
    steps: int  # of ten crops, for every set alike; 0 means the paper's five epochs of each
    one_network: bool  # for both tasks, rather than one for each
    head_steps: int  # of our head on a pretrained backbone; 0 leaves it out
    more_photos: int  # at most, in the larger set that a shipped network labels; 0 leaves it out

    @property
    def teaching(self) -> bool:
        """Trains briefly, and then goes on with the shipped prior and network."""
        return self.name == "quick"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            name="quick",
            frame_stride=4,
            prior_steps=300,
            max_dogs=16,
            rendered_dogs=12,
            ablated_dogs=4,
            recipe="rich",
            synth_count=400,
            features=32,
            input_size=64,
            steps=60,
            one_network=False,
            head_steps=0,
            more_photos=16,
        ),
        Profile(
            name="laptop",
            frame_stride=1,
            prior_steps=6000,
            max_dogs=100_000,
            rendered_dogs=100,
            ablated_dogs=29,
            recipe="rich",
            synth_count=7000,
            features=64,
            input_size=128,
            steps=3000,
            one_network=True,
            head_steps=1500,
            more_photos=10_309,
        ),
        Profile(
            name="paper",
            frame_stride=1,
            prior_steps=60_000,
            max_dogs=100_000,
            rendered_dogs=1000,
            ablated_dogs=200,
            recipe="paper",
            synth_count=50_000,
            features=256,
            input_size=256,
            steps=0,
            one_network=False,
            head_steps=20_000,
            more_photos=0,
        ),
    )
}
