import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;

/** Takes a name server and a topic. For each line of its input, sends that key 5,000 times over, once with each codec. */
public class Send {
    public static void main(String[] args) throws Exception {
        var producer = new DefaultMQProducer("java");
        producer.setNamesrvAddr(args[0]);
        producer.setSendMsgTimeout(30_000);
        producer.start();
        for (var key : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
            for (var codec : CompressionType.values()) {
                var message = new Message(args[1], key.repeat(5000).getBytes(StandardCharsets.UTF_8));
                message.putUserProperty("__SHARDINGKEY", key);
                producer.setCompressType(codec);
                producer.send(message, new SelectMessageQueueByHash(), key);
            }
        }
        producer.shutdown();
    }
}
