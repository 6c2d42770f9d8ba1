// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title Who belongs to a federation, and how to reach them
/// @notice Members are numbered from zero without gaps: the last takes a removed member's number.
/// A member is known for good by the account that was admitted, whichever key speaks for it.
abstract contract Membership {
    /// @notice What a member asks for. It holds from the next round that opens.
    enum Attendance {
        Present,
        Paused,
        Leaving
    }

    /// @param fingerprint The SHA-256 of the member's TLS certificate; zero until it registers.
    /// Anyone can copy it, so a peer is identified by account first and fingerprint second.
    struct Member {
        address account;
        bytes32 fingerprint;
        string endpoint;
    }

    /// @dev What is known of an address, as a member and as a key, in one slot.
    /// @param position A member's number plus one.
    /// @param registered Whether it has a fingerprint. Each commitment asks, and this saves a slot.
    /// @param wasAway Whether it was away at the roll call `changedAfter`.
    /// @param changedAfter The latest roll call after which it changed its attendance.
    /// @param retired Whether another key has taken this one's place.
    /// @param speaksFor The member that moved to this key, if any.
    struct Standing {
        uint16 position;
        Attendance attendance;
        bool registered;
        bool wasAway;
        uint32 changedAfter;
        bool retired;
        address speaksFor;
    }

    uint256 internal constant MAX_MEMBERS = 1024;
    uint256 private constant MAX_ENDPOINT_BYTES = 272; // a host name, a colon and a port fit

    address private immutable ORGANIZER = msg.sender;

    address[] private _accounts;
    /// @dev From 1, so that the first round does not pay for a new slot.
    uint32 private _rollCalls = 1;
    /// @dev How many members have paused or are leaving.
    uint16 internal _awayCount;
    mapping(address account => Standing) private _standings;
    mapping(address key => address successor) private _successors;
    mapping(address account => bytes32) private _fingerprints;
    mapping(address account => string) private _endpoints;

    event MemberAdmitted(address indexed member);
    event MemberRemoved(address indexed member);
    event MemberRegistered(address indexed member, bytes32 fingerprint, string endpoint);
    event AttendanceSet(address indexed member, Attendance attendance);
    event KeyMoved(address indexed member, address key, bytes32 fingerprint);

    error NotOrganizer(address caller);
    error NotMember(address account);
    error AlreadyMember(address account);
    error NotRegistered(address member);
    error InvalidRegistration();
    error TooManyMembers(uint256 limit);
    error RoundInProgress();
    error KeyRetired();
    error KeyInUse();
    error NotSuccessor();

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
            Standing storage standing = _standings[account];
            require(standing.speaksFor == address(0), KeyInUse());
            _accounts.push(account);
            standing.position = uint16(_accounts.length);
            standing.attendance = Attendance.Present;
            emit MemberAdmitted(account);
            _afterAdmission();
        }
    }

    function remove(address account) external onlyOrganizer betweenRounds {
        uint256 number = _numberOf(account);
        address last = _accounts[_accounts.length - 1];
        _accounts[number] = last;
        _standings[last].position = uint16(number + 1);
        _accounts.pop();
        _standings[account].position = 0;
        if (_standings[account].attendance != Attendance.Present) _awayCount--;
        _setFingerprint(account, 0);
        delete _endpoints[account];
        emit MemberRemoved(account);
        _afterRemoval(number);
    }

    /// @notice Says how to reach the caller. Allowed at any time, so a member can move.
    function register(bytes32 fingerprint, string calldata endpoint) external {
        address account = _callingMember();
        uint256 length = bytes(endpoint).length;
        require(
            fingerprint != 0 && length != 0 && length <= MAX_ENDPOINT_BYTES,
            InvalidRegistration()
        );
        _setFingerprint(account, fingerprint);
        _endpoints[account] = endpoint;
        emit MemberRegistered(account, fingerprint, endpoint);
    }

    /// @notice Pauses, leaves or returns. A round that is open goes on as it began, so nobody can
    /// change its counts after seeing how it goes. The organizer removes a member that is leaving.
    function setAttendance(Attendance attendance) external {
        address account = _callingMember();
        _beforeAttendance();
        Standing storage standing = _standings[account];
        if (standing.attendance != Attendance.Present) _awayCount--;
        if (attendance != Attendance.Present) _awayCount++;
        standing.wasAway = isAway(account);
        standing.changedAfter = _rollCalls;
        standing.attendance = attendance;
        emit AttendanceSet(account, attendance);
    }

    /// @notice Names the key that may take the caller's place.
    function nameSuccessor(address key) external {
        _successors[msg.sender] = key;
    }

    /// @notice Takes the place of a member's key that has named the caller, and retires it.
    /// @param fingerprint The member's new certificate: the old key may have registered any.
    function succeed(address key, bytes32 fingerprint) external {
        require(_successors[key] == msg.sender, NotSuccessor());
        address account = _requireAccountOf(key);
        _requireMember(account);
        require(accountOf(msg.sender) == msg.sender && !isMember(msg.sender), KeyInUse());
        _standings[key].retired = true;
        _standings[msg.sender].speaksFor = account;
        _setFingerprint(account, fingerprint);
        emit KeyMoved(account, msg.sender, fingerprint);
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
        _requireMember(account);
        return Member(account, _fingerprints[account], _endpoints[account]);
    }

    function members() public view returns (address[] memory) {
        return _accounts;
    }

    function isMember(address account) public view returns (bool) {
        return _standings[account].position != 0;
    }

    /// @notice The account for which a key speaks: its own, unless a member has moved to it.
    /// Zero for a retired key.
    function accountOf(address key) public view returns (address) {
        Standing storage standing = _standings[key];
        if (standing.retired) return address(0);
        return standing.speaksFor == address(0) ? key : standing.speaksFor;
    }

    /// @notice What the account last asked for. That outlasts its removal.
    function attendanceOf(address account) external view returns (Attendance) {
        return _standings[account].attendance;
    }

    /// @notice Whether the member had paused or was leaving when the latest round opened.
    function isAway(address account) public view returns (bool) {
        Standing storage standing = _standings[account];
        bool away = standing.attendance != Attendance.Present;
        return away == standing.wasAway || standing.changedAfter != _rollCalls ? away : !away;
    }

    /// @notice Whether members may be admitted and removed now.
    function isBetweenRounds() public view virtual returns (bool);

    /// @dev Called after each admission. The new member has the highest number.
    function _afterAdmission() internal virtual {} // solhint-disable-line no-empty-blocks

    /// @dev Called after a removal. The member who was last now has `number`, unless it left.
    // solhint-disable-next-line no-empty-blocks
    function _afterRemoval(uint256 number) internal virtual {}

    /// @dev Called before a member pauses, leaves or returns.
    function _beforeAttendance() internal virtual {} // solhint-disable-line no-empty-blocks

    /// @dev Fixes who is away until the next roll call, and gives how many members are not.
    function _callRoll() internal returns (uint256 present) {
        _rollCalls++;
        return _accounts.length - _awayCount;
    }

    function _caller() internal view returns (address) {
        return _requireAccountOf(msg.sender);
    }

    function _callingMember() internal view returns (address account) {
        account = _caller();
        _requireMember(account);
    }

    function _memberCount() internal view returns (uint256) {
        return _accounts.length;
    }

    function _memberAt(uint256 number) internal view returns (address) {
        return _accounts[number];
    }

    function _numberOf(address account) internal view returns (uint256) {
        _requireMember(account);
        return _standings[account].position - 1;
    }

    function _requireRegistered(address account) internal view {
        _requireMember(account);
        require(_standings[account].registered, NotRegistered(account));
    }

    function _requireOrganizer() internal view {
        require(msg.sender == ORGANIZER, NotOrganizer(msg.sender));
    }

    function _setFingerprint(address account, bytes32 fingerprint) private {
        _fingerprints[account] = fingerprint;
        _standings[account].registered = fingerprint != 0;
    }

    function _requireAccountOf(address key) private view returns (address account) {
        account = accountOf(key);
        require(account != address(0), KeyRetired());
    }

    function _requireMember(address account) private view {
        require(isMember(account), NotMember(account));
    }
}
