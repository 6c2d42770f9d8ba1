// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title Who belongs to a federation, and how to reach them
/// @notice Members are numbered from zero without gaps: the last takes a removed member's number.
abstract contract Membership {
    /// @param fingerprint The SHA-256 of the member's TLS certificate; zero until it registers.
    /// Anyone can copy it, so a peer is identified by account first and fingerprint second.
    struct Member {
        address account;
        bytes32 fingerprint;
        string endpoint;
    }

    uint256 internal constant MAX_MEMBERS = 1024;
    uint256 private constant MAX_ENDPOINT_BYTES = 272; // a host name, a colon and a port fit

    address private immutable ORGANIZER = msg.sender;

    address[] private _accounts;
    mapping(address account => uint256 numberPlusOne) private _positions;
    mapping(address account => bytes32) private _fingerprints;
    mapping(address account => string) private _endpoints;

    event MemberAdmitted(address indexed member);
    event MemberRemoved(address indexed member);
    event MemberRegistered(address indexed member, bytes32 fingerprint, string endpoint);

    error NotOrganizer(address caller);
    error NotMember(address account);
    error AlreadyMember(address account);
    error NotRegistered(address member);
    error InvalidRegistration();
    error TooManyMembers(uint256 limit);
    error RoundInProgress();

    modifier onlyOrganizer() {
        _requireOrganizer();
        _;
    }

    modifier betweenRounds() {
        require(isBetweenRounds(), RoundInProgress());
        _;
    }

    /// @notice Admits accounts. Each costs under 100,000 gas, so 150 fit a transaction.
    function admit(address[] calldata accounts) external onlyOrganizer betweenRounds {
        require(_accounts.length + accounts.length <= MAX_MEMBERS, TooManyMembers(MAX_MEMBERS));
        for (uint256 i = 0; i < accounts.length; i++) {
            address account = accounts[i];
            require(!isMember(account), AlreadyMember(account));
            _accounts.push(account);
            _positions[account] = _accounts.length;
            emit MemberAdmitted(account);
            _afterAdmission();
        }
    }

    function remove(address account) external onlyOrganizer betweenRounds {
        uint256 number = _numberOf(account);
        address last = _accounts[_accounts.length - 1];
        _accounts[number] = last;
        _positions[last] = number + 1;
        _accounts.pop();
        delete _positions[account];
        delete _fingerprints[account];
        delete _endpoints[account];
        emit MemberRemoved(account);
        _afterRemoval(number);
    }

    /// @notice Says how to reach the caller. Allowed at any time, so a member can move or rekey.
    function register(bytes32 fingerprint, string calldata endpoint) external {
        require(isMember(msg.sender), NotMember(msg.sender));
        uint256 length = bytes(endpoint).length;
        require(
            fingerprint != 0 && length != 0 && length <= MAX_ENDPOINT_BYTES,
            InvalidRegistration()
        );
        _fingerprints[msg.sender] = fingerprint;
        _endpoints[msg.sender] = endpoint;
        emit MemberRegistered(msg.sender, fingerprint, endpoint);
    }

    function organizer() external view returns (address) {
        return ORGANIZER;
    }

    /// @notice Up to `count` members with their registrations, from number `start` on.
    function directory(uint256 start, uint256 count) external view returns (Member[] memory page) {
        uint256 left = start < _accounts.length ? _accounts.length - start : 0;
        page = new Member[](count < left ? count : left);
        for (uint256 i = 0; i < page.length; i++) {
            page[i] = member(_accounts[start + i]);
        }
    }

    function member(address account) public view returns (Member memory) {
        require(isMember(account), NotMember(account));
        return Member(account, _fingerprints[account], _endpoints[account]);
    }

    function members() public view returns (address[] memory) {
        return _accounts;
    }

    function isMember(address account) public view returns (bool) {
        return _positions[account] != 0;
    }

    /// @notice Whether members may be admitted and removed now.
    function isBetweenRounds() public view virtual returns (bool);

    /// @dev Called after each admission. The new member has the highest number.
    function _afterAdmission() internal virtual {} // solhint-disable-line no-empty-blocks

    /// @dev Called after a removal. The member who was last now has `number`, unless it left.
    // solhint-disable-next-line no-empty-blocks
    function _afterRemoval(uint256 number) internal virtual {}

    function _memberCount() internal view returns (uint256) {
        return _accounts.length;
    }

    function _memberAt(uint256 number) internal view returns (address) {
        return _accounts[number];
    }

    function _numberOf(address account) internal view returns (uint256) {
        require(isMember(account), NotMember(account));
        return _positions[account] - 1;
    }

    function _requireRegistered(address account) internal view {
        require(isMember(account), NotMember(account));
        require(_fingerprints[account] != 0, NotRegistered(account));
    }

    function _requireOrganizer() private view {
        require(msg.sender == ORGANIZER, NotOrganizer(msg.sender));
    }
}
