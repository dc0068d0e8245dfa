import hashlib
import random

import pytest

from evidence.tree import Tree, inclusion_proof, is_included

# The inputs and outputs with which Certificate Transparency's implementations of RFC 6962 are checked.
LEAVES = [*map(bytes.fromhex, ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"]), bytes(range(96, 112))]
ROOTS = [
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
PATHS = {
    1: [
        "96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7",
        "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e",
        "6b47aaf29ee3c2af9af889bc1fb9254dabd31177f16232dd6aab035ca39bf6e4",
    ],
    6: [
        "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b",
        "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0",
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    ],
}


def grown(leaves):
    tree = Tree()
    nodes = [tree.append(leaf) for leaf in leaves]
    return tree, lambda subtree: nodes[subtree.last - 1][subtree.height]


def root_by_definition(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    split = max(2**power for power in range(20) if 2**power < len(leaves))
    return hashlib.sha256(b"\1" + root_by_definition(leaves[:split]) + root_by_definition(leaves[split:])).digest()


def test_roots_and_proofs_are_the_published_ones():
    assert [grown(LEAVES[:size])[0].root.hex() for size in range(9)] == ROOTS
    _tree, hash_of = grown(LEAVES)
    assert {number: [each.hex() for each in inclusion_proof(number, 8, hash_of)] for number in PATHS} == PATHS


@pytest.mark.parametrize("seed", range(5))
def test_a_proof_holds_at_any_earlier_size_and_for_nothing_else(seed):
    chance = random.Random(seed)
    leaves = [chance.randbytes(8) for _ in range(300)]
    _tree, hash_of = grown(leaves)
    for size in [1, 2, 256, 257, *chance.sample(range(1, 301), 30)]:
        root = root_by_definition(leaves[:size])
        assert grown(leaves[:size])[0].root == root
        for number in (1, size, chance.randint(1, size)):
            leaf, proof = leaves[number - 1], inclusion_proof(number, size, hash_of)
            assert is_included(leaf, number, proof, size, root)
            assert not is_included(leaf + b" ", number, proof, size, root)
            assert not is_included(leaf, number, [*proof, root], size, root)
            assert not any(is_included(leaf, other, proof, size, root) for other in (0, number - 1, number + 1))
            for place in range(len(proof)):
                assert not is_included(leaf, number, [*proof[:place], root, *proof[place + 1 :]], size, root)
