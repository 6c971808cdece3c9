import org.apache.rocketmq.store.ha.DefaultHAService;

/** RocketMQ opens its replication port on every interface, with no setting. A lone broker needs none. */
public class NoReplication extends DefaultHAService {
    @Override
    public void start() {}

    @Override
    public void shutdown() {}
}
