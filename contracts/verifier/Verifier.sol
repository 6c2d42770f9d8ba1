// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, MULTIPLIER_BYTES, POINT_BYTES, Section, offsetOf} from "./Circuit.sol";
import {Division, Inverses} from "./Division.sol";
import {times} from "./Field.sol";
import {Inputs} from "./Inputs.sol";
import {IVerifier} from "./IVerifier.sol";
import {Opening, Openings} from "./Opening.sol";
import {Pairing, Pairings} from "./Pairings.sol";
import {Program} from "./Program.sol";
import {Sum} from "./Sum.sol";
import {Sumcheck, Sumchecks} from "./Sumcheck.sol";
import {Transcript, hashOf} from "./Transcript.sol";
import {ValueArray, Values} from "./Values.sol";

/// @dev The calldata offsets of the statement's parts and of the proof's commitments.
struct Offsets {
    Circuit circuit;
    uint256 multipliers;
    uint256 weights;
    uint256 batch;
    uint256 outputs;
    uint256 witness;
    uint256 pads;
    uint256 helpers;
}

/// @dev What has a length to check.
enum Part {
    Model,
    Batch,
    Outputs,
    Proof,
    Shared,
    Pendings
}

/// @title The verifier of docs/proof-system.md
/// @author The Covey authors
/// @notice The twin of prover/proof/verifier.py. It draws all challenges before any arithmetic, so
/// that one inversion and one pass over the sumchecks' numbers are enough.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
contract Verifier is IVerifier {
    bytes32 private constant _DOMAIN = keccak256("covey/1/proof/transcript");
    uint256 private constant _SCALE_BYTES = 8;
    uint256 private constant _G2_BYTES = 128;

    /// @notice An argument is not as long as the circuit, or another argument, says.
    error WrongLength(string part, uint256 expected, uint256 found);
    /// @notice The proof does not show that this model gives these outputs on this batch.
    error InvalidProof();

    /// @inheritdoc IVerifier
    function verify(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external view {
        verifyWithHint(context, circuit, model, batch, outputs, proof, 0);
    }

    /// @notice Is `verify`, and takes about 4,000 gas less if the hint is right. Any hint is safe.
    /// @return The right hint, which a call before the transaction can thus find.
    function verifyWithHint(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof,
        uint256 hint
    ) public view returns (uint256) {
        (Offsets memory at, Transcript memory transcript) = _start(
            context,
            circuit,
            model,
            batch,
            outputs,
            proof
        );
        Pairing memory pairing;
        hint = _reduce(at, transcript, pairing, hint);
        if (!pairing.holds(at.batch, Circuit.unwrap(at.circuit))) revert InvalidProof();
        return hint;
    }

    /// @inheritdoc IVerifier
    function pendingPairing(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof,
        uint256 sharedBytes,
        uint256 hint
    ) external view returns (bytes memory encoded, uint256 rightHint) {
        (Offsets memory at, Transcript memory transcript) = _start(
            context,
            circuit,
            model,
            batch,
            outputs,
            proof
        );
        (uint256 shared, uint256 most) = (
            sharedBytes / POINT_BYTES,
            at.circuit.columnCount(Section.Batch)
        );
        _requireLength(Part.Shared, (shared < most ? shared : most) * POINT_BYTES, sharedBytes);
        Pairing memory pairing;
        pairing.sharedColumns = shared;
        rightHint = _reduce(at, transcript, pairing, hint);
        encoded = pairing.encode();
    }

    /// @inheritdoc IVerifier
    function pairingsHold(
        bytes calldata circuit,
        bytes calldata shared,
        bytes calldata pendings
    ) external view returns (bool) {
        uint256 columns = shared.length / POINT_BYTES;
        _requireLength(Part.Shared, columns * POINT_BYTES, shared.length);
        uint256 each = Pairings.encodedLength(columns);
        uint256 count = pendings.length < each ? 1 : pendings.length / each;
        _requireLength(Part.Pendings, count * each, pendings.length);
        uint256 tauG2 = offsetOf(circuit[:_G2_BYTES]);
        return Pairings.join(shared, pendings).holds(offsetOf(shared), tauG2);
    }

    /// @dev Checks every length, and hashes the statement.
    function _start(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) private pure returns (Offsets memory at, Transcript memory transcript) {
        at.circuit = Circuit.wrap(offsetOf(circuit));
        _requireLength(Part.Model, _modelLength(at.circuit), model.length);
        _requireLength(Part.Batch, _batchLength(at.circuit), batch.length);
        _requireLength(Part.Outputs, at.circuit.field(Header.OutputsLength), outputs.length);
        _requireLength(Part.Proof, _proofLength(at.circuit), proof.length);
        (at.multipliers, at.batch, at.outputs) = (
            offsetOf(model),
            offsetOf(batch),
            offsetOf(outputs)
        );
        unchecked {
            at.weights = at.multipliers + at.circuit.field(Header.Multipliers) * MULTIPLIER_BYTES;
        }
        transcript.absorbed = transcript.cursor = offsetOf(proof);
        transcript.state = keccak256(
            abi.encode(
                _DOMAIN,
                context,
                hashOf(circuit),
                hashOf(model),
                hashOf(batch),
                hashOf(outputs)
            )
        );
    }

    /// @dev Reads the proof, fills in the one check that it comes to, and returns the right hint.
    function _reduce(
        Offsets memory at,
        Transcript memory transcript,
        Pairing memory pairing,
        uint256 hint
    ) private view returns (uint256) {
        Inverses memory inverses;
        inverses.ofAll = hint;
        Circuit circuit = at.circuit;
        at.witness = transcript.readPoints(circuit.columnCount(Section.Witness));
        at.pads = transcript.readPoints(1);
        uint256 beta = transcript.challenge();
        at.helpers = transcript.readPoints(circuit.columnCount(Section.Helpers));
        Values values = ValueArray.allocate(circuit.field(Header.Values));
        Values next = Inputs.pushSquares(values, circuit, beta, transcript.challenge());
        uint256 lambda = transcript.challenge();
        Sumchecks memory sumchecks;
        next = sumchecks.readFrom(transcript, circuit, next);
        Opening memory opening;
        opening.readFrom(transcript, circuit);

        // The columns are combined under eq, and all else under ratios.
        Values columnRatios = sumchecks.cellRatios.from(circuit.field(Header.ColumnPower));
        uint256 scale = columnRatios.total(_columnBits(circuit));
        next = Division.pushInverses(inverses, next, circuit, beta, opening.alpha, scale);
        next = Inputs.pushWeights(next, circuit, lambda, sumchecks);
        next = Inputs.pushMultipliers(next, circuit, at.multipliers);
        Program.run(circuit, values, next, at.outputs);
        uint256 claim = sumchecks.claimLeft(
            opening.standIns(inverses.alpha),
            values.get(circuit.field(Header.Products)),
            values.get(circuit.field(Header.PublicTotal))
        );
        scale = times(scale, values.get(circuit.field(Header.CellWeight)));

        pairing.left.start(opening.cross);
        pairing.left.add(at.pads, opening.gamma);
        uint256 ofColumns = times(times(opening.gamma, opening.gamma), inverses.columnScale);
        _addColumns(pairing, at, columnRatios.expand(circuit.field(Header.Columns), ofColumns));
        opening.complete(pairing, inverses, sumchecks.cellRatios, scale, claim);
        return inverses.ofAll;
    }

    /// @dev Adds each column times its weight. Of the shared ones, it only notes the weights.
    function _addColumns(Pairing memory pairing, Offsets memory at, Values weights) private view {
        unchecked {
            (Circuit circuit, Sum memory left) = (at.circuit, pairing.left);
            _addSection(left, circuit, weights, Section.Weights, at.weights, 0);
            _addSection(left, circuit, weights, Section.Witness, at.witness, 0);
            _addSection(left, circuit, weights, Section.Helpers, at.helpers, 0);
            _addSection(left, circuit, weights, Section.Batch, at.batch, pairing.sharedColumns);
            uint256 carry = at.batch + POINT_BYTES * circuit.columnCount(Section.Batch);
            _addSection(left, circuit, weights, Section.Carry, carry, 0);

            pairing.scalars = ValueArray.allocate(Pairings.FIXED_POINTS + pairing.sharedColumns);
            weights = weights.from(circuit.firstColumn(Section.Batch));
            pairing.scalars.from(Pairings.FIXED_POINTS).pushAll(weights, pairing.sharedColumns);
        }
    }

    /// @dev Adds a section's columns, which lie at calldata offset `points`, but the first few.
    function _addSection(
        Sum memory sum,
        Circuit circuit,
        Values weights,
        Section section,
        uint256 points,
        uint256 skipped
    ) private view {
        unchecked {
            weights = weights.from(circuit.firstColumn(section) + skipped);
            uint256 count = circuit.columnCount(section) - skipped;
            sum.addAll(points + POINT_BYTES * skipped, weights, count);
        }
    }

    function _columnBits(Circuit circuit) private pure returns (uint256) {
        unchecked {
            return circuit.field(Header.AddressBits) - circuit.field(Header.ColumnPower);
        }
    }

    function _modelLength(Circuit circuit) private pure returns (uint256) {
        unchecked {
            return
                circuit.field(Header.Multipliers) * MULTIPLIER_BYTES +
                circuit.columnCount(Section.Weights) * POINT_BYTES +
                circuit.field(Header.Scales) * _SCALE_BYTES;
        }
    }

    function _batchLength(Circuit circuit) private pure returns (uint256) {
        unchecked {
            uint256 own = circuit.columnCount(Section.Batch);
            return (own + circuit.columnCount(Section.Carry)) * POINT_BYTES;
        }
    }

    function _proofLength(Circuit circuit) private pure returns (uint256) {
        unchecked {
            uint256 columns = circuit.columnCount(Section.Witness);
            columns += circuit.columnCount(Section.Helpers);
            uint256 rest = Sumcheck.length(circuit) + Openings.length(circuit);
            return (columns + 1) * POINT_BYTES + rest;
        }
    }

    /// @dev The name becomes a string only on failure, which spares the memory.
    function _requireLength(Part part, uint256 expected, uint256 found) private pure {
        if (found != expected) revert WrongLength(_nameOf(part), expected, found);
    }

    function _nameOf(Part part) private pure returns (string memory) {
        return ["model", "batch", "outputs", "proof", "shared", "pendings"][uint256(part)];
    }
}
